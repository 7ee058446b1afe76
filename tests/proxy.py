"""nginx on loopback, with the configuration in deploy/ and a certificate of its own."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from conftest import program
from live import eventually

_FOLDERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def behind_tls(nginx, address, folder):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out certificate.pem"
    command = [program("openssl"), "req", "-x509", "-subj", "/CN=127.0.0.1", *key.split()]
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = (Path(__file__).parents[1] / "deploy/nginx.conf").read_text()
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace("http://127.0.0.1:8000", address)
    server = server.replace("/etc/sparseshield", str(folder))
    paths = "".join(f"{name}_temp_path {folder / name};" for name in _FOLDERS)
    main = f"daemon off; master_process off; pid {folder / 'pid'}; events {{}} http {{ {paths}\n{server} }}"
    (folder / "nginx.conf").write_text(main)
    with subprocess.Popen([nginx, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            eventually(lambda: process.poll() is not None or _is_listening(port))
            assert process.poll() is None
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()
