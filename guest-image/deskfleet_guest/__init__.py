"""What runs inside a guest, and the recipe of its image. The host trusts none of it."""
