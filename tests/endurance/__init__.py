"""Long runs, as scripts. The test suite runs short versions of them."""
