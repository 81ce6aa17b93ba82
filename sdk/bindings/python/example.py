import sys

import nopal

session = nopal.Runtime().open(sys.argv[1]).session()
for text in session.stream("Why is the sky blue?", max_tokens=32):
    print(text, end="", flush=True)
print()
