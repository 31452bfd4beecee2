"""A Learner within a program that has signals, threads, forks and libraries of its own."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from support import DEADLINE, Case, blobs, small

# Its products are large enough for two threads.
WIDE = "dict(model={'name': 'mlp', 'hidden': [256, 256]}, train={'steps': 3, 'batch': 256}, threads=2)"


class Host(Case):
    def test_ctrl_c_stops_a_task_while_other_threads_run(self):
        x, y = blobs([0, 1], 1)
        learner = small(train={"epochs": 20_000, "batch": 2}).fit(x, y)
        before = learner.decision_function(x)
        x_more, y_more = blobs([2, 3], 100_000)  # 2 * 10^9 steps
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        # Its thread needs the GIL.
        timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
        self.addCleanup(timer.cancel)
        with self.assertRaises(KeyboardInterrupt):
            timer.start()
            learner.partial_fit(x_more, y_more)
        self.assert_same(learner.decision_function(x), before)
        self.assertEqual(learner.partial_fit(x, y + 4).classes_.tolist(), [0, 1, 4, 5])

    def test_threads_take_turns(self):
        x, y = blobs([0, 1])
        learner = small()

        def use(i):
            learner.partial_fit(x, y + 2 * i)
            return learner.predict_proba(x).sum()

        with ThreadPoolExecutor(4) as pool:
            for total in pool.map(use, range(16), timeout=DEADLINE):
                self.assertAlmostEqual(total, 60)
        self.assertEqual((learner.n_tasks_, learner.classes_.tolist()), (16, list(range(32))))

    def test_a_forked_child_reaches_the_parents_bits(self):
        output = self.output_of(
            f"""
            import multiprocessing
            x, y = blobs([0, 1])
            learner = small(**{WIDE}).fit(x, y)
            def both(_):
                learners = learner, small(**{WIDE})
                return [each.partial_fit(x, y).decision_function(x).tolist() for each in learners]
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.map_async(both, [0]).get(DEADLINE / 2) == [both(0)])
            """
        )
        self.assertEqual(output, "True")

    def test_a_fork_in_the_middle_of_another_threads_task(self):
        output = self.output_of(
            """
            import threading, time
            x, y = blobs([0, 1], 1)
            learner = small(train={"epochs": 20_000, "batch": 2}).fit(x, y)
            threading.Thread(target=learner.partial_fit, args=blobs([0, 1], 100_000), daemon=True).start()
            while (lock := learner._fitted._estimator.lock).acquire(blocking=False):
                lock.release()
                time.sleep(0.01)
            if os.fork() == 0:
                try:
                    learner.predict(x)
                except clrun.RunError as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()
            """
        )
        self.assertIn("when the process forked", output)

    def test_it_leaves_the_process_as_it_was(self):
        output = self.output_of(
            """
            import ctypes, locale, re
            blas = ctypes.CDLL("libopenblas.so.0")
            blas.openblas_set_num_threads(2)
            def state():
                signals = re.findall("Sig(?:Blk|Ign|Cgt).*", Path("/proc/self/status").read_text())
                threads = blas.openblas_get_num_threads()
                return signals, locale.setlocale(locale.LC_ALL), threads, dict(os.environ)
            locale.setlocale(locale.LC_ALL, "C")
            before = state()
            x, y = blobs([0, 1])
            print(small(strategy="slda").fit(x, y).score(x, y), before[2], state() == before)
            print({"pandas", "sklearn"} & set(sys.modules))
            """
        )
        self.assertEqual(output, "1.0 2 True\nset()")
