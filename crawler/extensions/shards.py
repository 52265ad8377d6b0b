class Shards:
    pass
