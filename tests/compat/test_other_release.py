# SPDX-License-Identifier: MIT
"""A program built with another release is refused by `perfzone record`, which says why."""

import sys

import harness

# Offers a buffer as the library of 0.1 does, with the version in argv[1].
PROGRAM = """
import fcntl, os, socket, struct, sys
session, address = os.environ["PERFZONE_RECORD"].split(":", 1)
buffer = os.memfd_create("perfzone", os.MFD_ALLOW_SEALING)
os.ftruncate(buffer, 8 << 20)
fcntl.fcntl(buffer, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
os.write(buffer, struct.pack("=IIQ", int(sys.argv[1]), 1, int(session, 16)))
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect("\\0" + address)
socket.send_fds(link, [b"\\0"], [buffer])
"""


class OtherRelease(harness.Case):
    def test_record_says_which_side_is_behind(self):
        for version, side in ((1, "older"), (1000, "newer")):
            said = self.perfzone("record", "-o", f"{side}.pz", "--", sys.executable, "-c", PROGRAM,
                                 version).stderr
            self.assertIn(f"its libperfzone is {side} than this command. Rebuild it", said)
            self.assertNotIn("-lperfzone", said)
            self.assertRegex(self.perfzone("report", f"{side}.pz").stderr,
                             "1 process is missing.*rebuild")


if __name__ == "__main__":
    harness.main()
