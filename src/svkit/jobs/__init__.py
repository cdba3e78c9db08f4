"""Running jobs in parallel, on this machine or through a cluster's launcher."""
