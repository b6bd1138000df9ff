# SPDX-License-Identifier: MIT
"""A private certificate authority, by the `openssl` command."""

import subprocess
from pathlib import Path

NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")


def openssl(*words, given=None):
    return subprocess.run(["openssl", *map(str, words)], input=given, capture_output=True,
                          check=True).stdout


class Authority:
    def __init__(self, stem):
        self.file, self.key = Path(f"{stem}.pem"), Path(f"{stem}.key")
        openssl("req", "-x509", *NEW_KEY, "-subj", f"/CN={self.file.stem}", "-days", 2,
                "-addext", "keyUsage=keyCertSign", "-keyout", self.key, "-out", self.file)

    def issue(self, stem, names, days=1):
        """Gives the paths of a new certificate and its key. `names` is as in "DNS:a,IP:::1"."""
        chain, key = Path(f"{stem}.pem"), Path(f"{stem}.key")
        request = openssl("req", *NEW_KEY, "-subj", "/CN=server", "-keyout", key,
                          "-addext", f"subjectAltName={names}")
        openssl("x509", "-req", "-CA", self.file, "-CAkey", self.key, "-days", days,
                "-copy_extensions", "copy", "-out", chain, given=request)
        return chain, key
