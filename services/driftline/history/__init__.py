"""What each card, shop or device has done so far, as numeric features."""
