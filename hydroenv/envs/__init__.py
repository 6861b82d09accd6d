"""One batched driver, and its faces: a single environment is a batch of one."""
