"""Finding or installing CmdStan, the compile cache, sampling and diagnostics."""
