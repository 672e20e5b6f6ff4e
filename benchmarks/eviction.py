"""Drop the files in the given folders from the page cache. Usage: eviction.py FOLDER ..."""

import os
import sys

for root in sys.argv[1:]:
    for folder, _, names in os.walk(root):
        for name in names:
            descriptor = os.open(os.path.join(folder, name), os.O_RDONLY)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)
