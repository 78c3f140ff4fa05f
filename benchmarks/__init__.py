"""Speed measurements. They are not tests, and CI does not run them."""
