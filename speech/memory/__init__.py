"""The memory guard, and the prices and measurements that it works from."""
