"""From a history to tables, frames and pictures."""
