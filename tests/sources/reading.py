def rows_of(source):
    return [row for frame in source.frames() for row in frame.rows()]
