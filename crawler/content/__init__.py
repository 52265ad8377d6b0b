"""Bytes in, values out: nothing here touches the network, a store or a clock."""
