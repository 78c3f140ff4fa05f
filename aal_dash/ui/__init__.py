"""The Panel components. Nothing else imports Panel, and nothing here loads torch."""
