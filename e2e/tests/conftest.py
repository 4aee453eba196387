import faulthandler
import os
import sys
import threading

import pytest

from harness import tpch

HARD_LIMIT = pytest.StashKey[threading.Timer]()


def pytest_timeout_set_timer(item, settings):
    """Ends the whole run at twice a test's time limit.

    pytest-timeout fails a test with a signal, which cannot interrupt a native client such as ADBC's. It also stops
    counting once the test has failed, so a fixture could then hang in its teardown.
    """

    def end_the_run():
        item.config.pluginmanager.getplugin("capturemanager").suspend_global_capture()
        print(f"\n{item.nodeid} is far past its time limit, so the run ends here.", file=sys.stderr, flush=True)
        faulthandler.dump_traceback()
        os._exit(1)

    if not item.config.getoption("usepdb"):
        timer = item.stash[HARD_LIMIT] = threading.Timer(2 * settings.timeout, end_the_run)
        timer.daemon = True
        timer.start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    try:
        return (yield)
    finally:
        if HARD_LIMIT in item.stash:
            item.stash[HARD_LIMIT].cancel()


@pytest.fixture(scope="session")
def tpch_data():
    return tpch.data(0.02)


@pytest.fixture(scope="session")
def tpch_answers(tpch_data):
    return tpch.reference_answers(tpch_data)
