# SPDX-License-Identifier: MIT
"""`pmu reg`, `pmu wprp` and `pmu list --cpu`, against Arm's own data where it is at hand."""

import json
import re
from xml.etree import ElementTree

import harness

ROOT = r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\WMI\ProfileSource"


def parse_reg(data):
    """Each key's values. Any line that regedit would not accept is an error."""
    first, *lines = data.decode("ascii").split("\r\n")
    assert first == "Windows Registry Editor Version 5.00"
    keys = {}
    for line in lines:
        assert "\n" not in line and "\r" not in line and not line.endswith("\\"), line
        if match := re.fullmatch(r"\[(.+)\]", line):
            assert match[1] not in keys
            values = keys[match[1]] = {}
        elif line and not line.startswith(";"):
            match = re.fullmatch(r'"(\w+)"=dword:([0-9a-f]{8})', line)
            values[match[1]] = int(match[2], 16)
    return keys


class Registry(harness.Case):
    def events(self, cpu, *options):
        self.perfzone("pmu", "reg", cpu, "out.reg", *options)
        (group, architecture), *events = parse_reg((self.dir / "out.reg").read_bytes()).items()
        self.assertEqual((group.rpartition("\\")[0], architecture), (ROOT, {"Architecture": 0}))
        return {key.removeprefix(group + "\\"): values["Event"] for key, values in events}

    def write_core(self, content, name="future-1"):
        (self.dir / "arm" / "pmu").mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (self.dir / "arm" / "pmu" / f"{name}.json").write_text(text, encoding="utf-8")

    def test_neoverse_n1_has_109_events_and_no_chain(self):
        events = self.events("neoverse-n1")
        self.assertEqual(len(events), 109)
        self.assertEqual((events["SW_INCR"], events["INST_RETIRED"]), (0, 8))
        self.assertNotIn("CHAIN", events)

    def test_every_core_agrees_with_arms_data(self):
        data = self.shared_data("arm-pmu")
        files = [path for path in data.glob("pmu/*.json") if path.stem != "pmu-schema"]
        self.assertEqual(len(files), 52)
        for path in files:
            expected = {event.get("name", f"EVENT_{event['code']:04X}"): event["code"]
                        for event in json.loads(path.read_text())["events"]
                        if "code" in event and event.get("name") != "CHAIN"}
            with self.subTest(path.stem):
                self.assertEqual(self.events(path.stem, "--unnamed"), expected)
                self.assertEqual(self.events(path.stem, "--unnamed", "--data", data), expected)

    def test_events_with_no_name_are_added_on_request_or_when_there_is_no_other(self):
        self.assertEqual(len(self.events("cortex-a53")), 33)
        self.assertEqual(self.events("cortex-a53", "--unnamed")["EVENT_00C0"], 0xC0)
        self.assertEqual(len(self.events("arm1176jzf-s")), 35)

    def test_a_cpu_is_found_by_any_spelling_or_its_midr(self):
        for typed in ["Neoverse N1", "NEOVERSE_N1", "neoversen1", "0x413FD0C1", "413fd0c1",
                      "0x00000000414fd0c1", "0x41d0c"]:
            listed = self.perfzone_json("pmu", "list", "--cpu", typed)
            self.assertEqual((listed["cpu"], len(listed["events"])), ("neoverse-n1", 109), typed)

    def test_a_wrong_cpu_gets_the_nearest_names_and_no_file(self):
        for typed, meant in [("neovers-n1", "neoverse-n1"), ("A76", "cortex-a76"),
                             ("Cortex-A78AE", "cortex-a78"), ("0x511f0011", "common_armv8")]:
            done = self.perfzone("pmu", "reg", typed, "out.reg", status=1)
            self.assertRegex(done.stderr, f"(are|;) {meant}[, ]")
        self.assertFalse((self.dir / "out.reg").exists())

    def test_the_undo_file_deletes_only_that_cores_key(self):
        self.perfzone("pmu", "reg", "cortex-x1", "x1.reg", "--undo", "undo.reg")
        self.assertEqual(parse_reg((self.dir / "undo.reg").read_bytes()),
                         {f"-{ROOT}\\cortex-x1": {}})
        self.perfzone("pmu", "reg", "cortex-x1", "x1.reg", "--undo", "./x1.reg", status=2)

    def test_a_newer_core_comes_from_data_and_its_descriptions_stay_comments(self):
        words = 'Counts "µops". +//0 More\r\n[-HKEY_LOCAL_MACHINE\\SOFTWARE]\\'
        self.write_core("\ufeff" + json.dumps({"cpuid": "0x41fff", "events": [
            {"code": 5, "name": "NEW", "refs": [{"name": "x"}], "description": words},
            {"description": "no code"}, {"code": 30, "name": "CHAIN"}]}))
        self.assertEqual(self.events("0x410FFFF0", "--data", "arm"), {"NEW": 5})
        self.assertIn(b'; Counts "uops". More [-HKEY', (self.dir / "out.reg").read_bytes())
        self.assertRegex(self.perfzone("pmu", "list", "--cpu", "Future 1", "--data", "arm/pmu")
                         .stdout, r'NEW +0x0005 +Counts "µops"')

    def test_bad_data_is_refused_with_its_cause(self):
        for content, cause in [
                ('{"events": [', "not JSON"), ("[" * 100000, "not JSON"), ({}, "no \"events\""),
                ({"events": [{"code": -1}]}, "'-1' is not an event number"),
                ({"events": [{"code": 1, "name": "A]\\B"}]}, "cannot be an event's name"),
                ({"events": [{"code": 1, "name": "a"}, {"code": 2, "name": "A"}]}, "two events")]:
            self.write_core(content)
            done = self.perfzone("pmu", "reg", "future-1", "out.reg", "--data", "arm", status=1)
            self.assertIn(cause, done.stderr)

    def test_a_file_that_cannot_be_written_is_an_error(self):
        done = self.perfzone("pmu", "reg", "cortex-x1", "absent/x1.reg", status=1)
        self.assertIn("absent/x1.reg: No such file", done.stderr)


class Profile(harness.Case):
    def profiles(self, *options):
        self.perfzone("pmu", "wprp", *options, "out.wprp")
        return ElementTree.parse(self.dir / "out.wprp").getroot().find("Profiles")

    def counters(self, *options):
        return [counter.get("Value") for counter in self.profiles(*options).iter("Counter")]

    def test_the_profile_follows_the_schemas_rules(self):
        profiles = self.profiles("--preset", "l1-cache", "--cpu", "neoverse-n1")
        self.assertEqual([part.tag for part in profiles],
                         ["SystemCollector", "SystemProvider", "MicroArchitecturalConfig",
                          "HardwareCounter", "Profile", "Profile"])
        self.assertEqual([part.tag for part in profiles.find("HardwareCounter")],
                         ["MicroArchitecturalConfigId", "Counters", "Events"])
        kinds = {part.get("Id"): part.tag for part in profiles}
        self.assertEqual(len(kinds), len(profiles))
        for reference in profiles.iter():
            if reference.tag.endswith("Id"):
                self.assertEqual(kinds[reference.get("Value")] + "Id", reference.tag)
        for profile in profiles.iter("Profile"):
            self.assertEqual(profile.get("Id"), "PMC.{DetailLevel}.{LoggingMode}".format(
                **profile.attrib))
        self.assertEqual(
            {source.get("Name"): int(source.get("Event"), 16)
             for source in profiles.iter("ProfileSource")},
            {"INST_RETIRED": 8, "L1I_CACHE": 0x14, "L1I_CACHE_REFILL": 1, "L1D_CACHE": 4,
             "L1D_CACHE_REFILL": 3})

    def test_names_are_spelt_as_windows_does_and_never_repeat(self):
        self.assertEqual(
            self.counters("--events", "instructions, totalissues,l1d_cache,cpu-cycles,CPU_CYCLES,"
                          "BusCyclesOfAVendor"),
            ["TotalIssues", "L1D_CACHE", "TotalCycles", "CPU_CYCLES", "BusCyclesOfAVendor"])
        self.assertEqual(self.counters("--events", "cycles,branch-misses", "--cpu", "cortex-a76"),
                         ["CPU_CYCLES", "BR_MIS_PRED_RETIRED"])

    def test_wrong_names_are_explained(self):
        for options, status, words in [
                (["--events", "INST_RETIRD", "--cpu", "neoverse-n1"], 1, "mean INST_RETIRED?"),
                (["--events", "TotalIsues"], 0, "mean TotalIssues?"),
                (["--events", 'A"/><B'], 1, "cannot be the name"),
                (["--events", "page-faults"], 1, "no counter source"),
                (["--preset", "l1-cache", "--cpu", "cortex-a7"], 0, "has 4 counters"),
                (["--events", ","], 2, "--preset")]:
            done = self.perfzone("pmu", "wprp", *options, "out.wprp", status=status)
            self.assertIn(words, done.stderr)


if __name__ == "__main__":
    harness.main()
