"""Writing the kernels as LLVM IR, and compiling them. A slot runs this only in a child process."""
