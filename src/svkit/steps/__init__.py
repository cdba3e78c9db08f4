"""One module for each `steps/*.sh`, and the typed inputs and outputs that they share."""
