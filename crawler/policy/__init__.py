"""Values and the time in, a decision out: nothing here touches the network or a store."""
