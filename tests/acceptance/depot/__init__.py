"""A Django project that is nothing but the stock admin and one model."""
