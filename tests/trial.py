"""Four senders fill a node that is killed again and again, while its PACS goes down. Then all is counted."""

import random
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pydicom

from sonoswitch.scripts.results.folder import ResultsFolder
from sonoswitch.scripts.results.status import count
from tests.helpers import audit, read_rows
from tests.peers import storescu_words, wait_until

SENDERS, _FILES_AT_ONCE = 4, 25


class Scanner:
    """DCMTK's storescu, which sends again whatever it has seen no success for."""

    def __init__(self, name, port, files):
        self.unsent, self._port, self._log, self._process = (
            list(map(str, files)),
            port,
            Path(f"{name}.log"),
            None,
        )

    def go_on(self):
        if self._process and self._process.poll() is not None:
            attempts = self._log.read_text().split("Sending file: ")[1:]
            stored = {own.partition("\n")[0] for own in attempts if re.search(r"Response \(Success\)", own)}
            self.unsent, self._process = [file for file in self.unsent if file not in stored], None
        if self.unsent and not self._process:
            with self._log.open("w") as log:
                words = storescu_words(self._port, *self.unsent[:_FILES_AT_ONCE])
                self._process = subprocess.Popen(words, stdout=log, stderr=log)


def run_trial(files, node, pacs, *, kills, outage_seconds, seed, patience_seconds=180):
    """Return what was counted. The node writes to `out`, and sends unreviewed results to the PACS."""
    scanners = [Scanner(f"scanner{n}", node.port, files[n::SENDERS]) for n in range(SENDERS)]
    moments = sorted(random.Random(seed).sample(range(1, 2 * len(files) - 1), kills))
    killed, outage = [], []

    def is_over():
        for scanner in scanners:
            scanner.go_on()
        received, segmented = (len(list(Path("out").glob(own))) for own in ("inbox/*/*.dcm", "masks/*/*.png"))
        if moments and received + segmented >= moments[0]:
            killed.append((moments.pop(0), node.stop(signal.SIGKILL)))
            node.start()
        if not outage and segmented >= len(files) // 3:
            pacs.stop()
            outage.append(time.monotonic())
        if len(outage) == 1 and time.monotonic() > outage[0] + outage_seconds:
            outage.append(time.monotonic())
            pacs.start()
        is_through = not (moments or any(scanner.unsent for scanner in scanners)) and len(outage) == 2
        return is_through and segmented >= len(files) and _is_idle()

    with node:
        wait_until(is_over, patience_seconds, pause_seconds=max(0.05, len(files) / 4000))
    trouble = {"kills": sum(status == -signal.SIGKILL for _, status in killed)}
    return trouble | {"outage_seconds": round(outage[1] - outage[0])} | _counted(files, pacs)


def _is_idle():
    with closing(ResultsFolder.open(Path("out"))) as results:
        counts = count(results)
    return not (counts.waiting or counts.unsent)


def _counted(files, pacs):
    """The table says what is due, and the PACS's own copies say which scan each object is of."""
    acknowledged = {pydicom.dcmread(file, stop_before_pixels=True).SOPInstanceUID for file in files}
    rows = {Path(row["input"]).stem: row for row in read_rows("out/results.csv")}
    segmented = Counter(scan_id for scan_id, event, _ in audit() if event == "segmented")
    due = {uid for uid, row in rows.items() if row["outcome"] != "withheld" and not row["review"]}
    stored = {}
    for name in pacs.instances().values():
        tags = pacs.ask(f"/instances/{name}/simplified-tags")
        (source,) = acknowledged & set(re.findall(r'"ReferencedSOPInstanceUID" : "([\d.]+)"', tags.text))
        stored.setdefault(source, []).append(tags.json()["Modality"])
    return {
        "acknowledged": len(acknowledged),
        "rows": len(read_rows("out/results.csv")),
        "with_one_result": sum(uid in rows and segmented[rows[uid]["scan_id"]] == 1 for uid in acknowledged),
        "due": len(due),
        "in_pacs_once": sum(sorted(stored.get(uid, ())) == ["OT", "SEG", "SR"] for uid in due),
        "in_pacs_but_not_due": len(stored.keys() - due),
        "objects_transmitted_again": sum(times - 1 for times in pacs.receipts().values()),
        "files_left_over": len(list(Path("out").glob("*/**/.*"))),
    }
