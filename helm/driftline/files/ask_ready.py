"""`helm test`: fails unless every URL answers 200."""

import sys
from urllib.request import ProxyHandler, build_opener

for url in sys.argv[1:]:
    try:
        build_opener(ProxyHandler({})).open(url, timeout=30).close()
    except OSError as error:
        sys.exit(f"{url} is not ready: {error}")
    print(f"{url} is ready")
