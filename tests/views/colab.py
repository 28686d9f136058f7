"""A stand-in for Colab, which cannot be run here: a real kernel, and a page that keeps its terms.

The kernel drops each widget message that another thread sends. The page has no JupyterLab. It puts
a cell's outputs in a frame that grows to fit them, and shows only widgets that name their manager.
"""

import base64
import contextlib
import json
import queue
from pathlib import Path

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

from tests import browser
from tests.environments import ISOLATED

# Colab has imported these before the first cell, so a new version of one would need a restart.
STARTUP = """
import sys, threading, types
import ipywidgets, matplotlib, numba, numpy

def _send(stream, kind, *more, _send=get_ipython().kernel.session.send, **options):
    if kind != "comm_msg" or threading.current_thread() is threading.main_thread():
        return _send(stream, kind, *more, **options)
    dropped.append(kind)

dropped, get_ipython().kernel.session.send = [], _send
sys.modules["google.colab"] = sys.modules["google.colab.output"] = types.SimpleNamespace(
    enable_custom_widget_manager=lambda: None,
    _widgets=types.SimpleNamespace(_installed_url="manager.js"),
)
"""


class Colab:
    def __init__(self, client, page):
        self.client, self.page = client, page
        page.expose_function("toKernel", self._send)
        page.expose_function("fromKernel", self._received)
        page.add_script_tag(path=Path(__file__).with_name("web") / "colab.host.js")

    def run(self, source):
        """Gives the frame with the cell's outputs, once the cell has ended."""
        cell = self.client.execute(source)
        frame = self.page.locator(f"[id='{cell}'][data-done]")
        frame.wait_for(state="attached", timeout=3 * browser.PATIENCE)
        errors = frame.content_frame.locator(".error").all_inner_texts()
        assert not errors, errors
        return frame.content_frame

    def _send(self, comm, data):
        message = self.client.session.msg("comm_msg", {"comm_id": comm, "data": data})
        self.client.shell_channel.send(message)

    def _received(self):
        messages = []
        with contextlib.suppress(queue.Empty):
            while message := self.client.get_iopub_msg(timeout=0):
                buffers = [base64.b64encode(each).decode() for each in message["buffers"]]
                messages.append(message | {"buffers": buffers})
        return json.dumps(messages, default=str)


@contextlib.contextmanager
def colab(python, folder):
    manager = KernelManager()
    manager._kernel_spec = KernelSpec(argv=[python, "-m", "ipykernel", "-f", "{connection_file}"])
    manager.start_kernel(cwd=folder, env=ISOLATED | {"IPYTHONDIR": str(folder / "ipython")})
    client = manager.client()
    try:
        client.wait_for_ready(120)
        with browser.page_at("about:blank", 1100, 900) as page:
            notebook = Colab(client, page)
            notebook.run(STARTUP)
            yield notebook
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
