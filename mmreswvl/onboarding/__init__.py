"""From a user's recordings and annotations to a config that is ready to train."""
