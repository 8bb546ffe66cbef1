"""The progress bar of runs and downloads."""

import threading

from tqdm import tqdm


class Bar(tqdm):
    # Its own lock is one between processes, for which Python starts a tracker that warns when a kernel is stopped.
    _lock = threading.RLock()
