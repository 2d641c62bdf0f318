"""Work as plain data: jobs, a store of their results, and executors that run them."""
