"""Many runs: scheduling them, and what an operator does to them."""
