"""What makes the torch engine fast on a CUDA device: graphs, and kernels written in Triton."""
