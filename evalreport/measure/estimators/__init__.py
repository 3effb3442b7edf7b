"""Each turns rows into one family's totals, and into their variance if units are independent."""
