"""One harness for every benchmark: the workloads, their contenders, the timing and the reports."""
