"""From values and variances to intervals and tests."""
