class Progress:
    pass
