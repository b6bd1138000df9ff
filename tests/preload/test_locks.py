# SPDX-License-Identifier: MIT
"""Every command names the same holder; and `record --locks` with cancellation and sanitizers."""

import unittest

import servers
from harness import SANITIZE, SOURCE, main, program
from tables import rows

needs_preload = unittest.skipIf(SANITIZE, "this build's preloaded library needs its sanitizer")

HAND_OVER = """
#include <pthread.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int done;
static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    done = 1;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}
int main(void)
{
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, 0, work, 0);
    while (!done)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return pthread_join(thread, 0);
}
"""


class Locks(servers.Case):
    def play(self, scene, *options):
        self.perfzone("record", "-q", "-o", "t.pz", *options, "--", program("waiters"), scene)

    def why(self, trace="t.pz"):
        return self.perfzone_json("why", trace, "--zone", "request", "--over", "29ms")

    def check_holder(self, thread, zone):
        """Of the request's wait, according to SQL, the report, the viewer's route and why."""
        (call, *holder), = rows(
            self,
            "SELECT z.id, t.name, s.name FROM lock_waits w JOIN zones z ON z.id = w.zone_id "
            "LEFT JOIN threads t ON t.id = w.holder_thread_id "
            "LEFT JOIN sites s ON s.id = w.holder_site_id WHERE z.name = 'request'")
        self.assertEqual(holder, [thread or "", zone or ""])

        share, = self.perfzone_json("report", "t.pz", "--thread", "asker")["locks"][0]["holders"]
        self.assertEqual((share["known"], share["zone"]), (bool(thread), zone))

        server = self.watched(servers.view(self.dir, self.dir / "t.pz"))
        session, = server.sessions()
        wait, = server.api(f"sessions/{session['id']}/calls/{call}")["lock_waits"]
        shown = wait["holder"] or {}
        self.assertEqual((shown.get("thread_name"), shown.get("zone_name")), (thread, zone))
        self.assertEqual(shown.get("thread_id"), share["holder_thread_id"])

        story, = (each["summary"] for each in self.why()["findings"] if each["kind"] == "lock")
        self.assertRegex(story, f", {thread} held it.* in {zone}" if thread else "is not known")

    def test_a_thread_that_let_go_in_a_pause_is_not_blamed(self):
        self.play("pause")
        self.check_holder("guilty", "hog")

    def test_a_reader_waits_for_the_writer_ahead_of_it(self):
        self.play("writer")
        self.check_holder("writer", "lock_table")

    @needs_preload
    def test_an_earlier_holder_is_not_blamed_for_one_in_another_process(self):
        self.play("process", "--locks")
        self.check_holder(None, None)

    def check_cancelled_wait(self, *options):
        self.play("cancel", *options)
        (first, _), (second, cleaning) = rows(
            self,
            "SELECT complete, duration_ns FROM lock_holds ORDER BY start_ns")
        self.assertEqual((first, second), ("1", "1"))
        self.assertGreater(int(cleaning), 29e6)

    def test_a_cancelled_wait_takes_the_mutex_back_in_a_wrapper(self):
        self.check_cancelled_wait()

    @needs_preload
    def test_a_cancelled_wait_takes_the_mutex_back_when_interposed(self):
        self.check_cancelled_wait("--locks")

    @needs_preload
    def test_why_advises_locks_only_if_it_was_not_given(self):
        self.play("sleep", "--memory", "--no-thread-state")
        self.assertIn("--locks", str(self.why()["not_measured"]))
        self.play("sleep", "--locks")
        self.perfzone("export", "t.pz", "-o", "t.pzs")
        for trace in "t.pz", "t.pzs":
            lacking = str(self.why(trace)["not_measured"])
            self.assertNotIn("--locks", lacking)
            self.assertIn("No pthread lock was seen", lacking)
            self.assertTrue(self.perfzone_json("report", trace)["locks_interposed"])

    @needs_preload
    def test_programs_built_with_a_sanitizer(self):
        for sanitizer in "address", "thread":
            with self.subTest(sanitizer):
                self.run_command("cc", "-xc", "-", "-pthread", f"-fsanitize={sanitizer}",
                                 input=HAND_OVER)
                if self.run_command("./a.out", status=None).returncode:
                    self.skipTest(f"the {sanitizer} sanitizer does not run on this kernel")
                done = self.perfzone("record", "-q", "--locks", "-o", "t.pz", "./a.out",
                                     env={"ASAN_OPTIONS": "detect_leaks=0"})
                self.assertEqual(done.stderr, "")
                self.assertEqual(rows(self, "SELECT count(*) FROM lock_holds WHERE name='lock'"),
                                 [["3"]])

    def test_the_wrappers_compile_under_strict_warnings(self):
        source = ("#include <perfzone/pthread_locks.h>\n"
                  "int await(pthread_cond_t *c, pthread_mutex_t *m)\n"
                  "{ return pz_pthread_mutex_lock(m) || pz_pthread_cond_wait(c, m); }\n")
        for language in ("-xc", "-std=c11"), ("-xc++", "-std=c++11", "-Wold-style-cast"):
            self.run_command("cc", *language, "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
                             f"-I{SOURCE}/include", "-c", "-", "-o", "out.o", input=source)


if __name__ == "__main__":
    main()
