"""From counts to posteriors."""
