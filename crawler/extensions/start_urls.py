class RedisStartUrls:
    pass
