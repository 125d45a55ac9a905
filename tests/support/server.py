"""Serves a fault layer on loopback, and makes boto3 clients for it."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
from botocore.config import Config
from werkzeug import Request, Response

from tests.support.faults import TESTER_KEY, ReplyDropped

REGION = "us-east-1"
OPERATOR_KEY = "operator"
SECRET = "not-a-secret"


def loopback_client(url, service="ec2", access_key=TESTER_KEY, region=REGION, session=None):
    return (session or boto3.Session()).client(
        service,
        endpoint_url=url,
        region_name=region,
        aws_access_key_id=access_key,
        aws_secret_access_key=SECRET,
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )


class EC2Server:
    """Listens from construction until `close()`, or the end of a `with` block."""

    def __init__(self, faults, port=0):
        self.faults = faults
        self._http = _Server(faults, port)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self._session = boto3.Session()
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def client(self, service="ec2", *, access_key=TESTER_KEY, region=REGION):
        """A client that never retries. With the default key it meets no fault."""
        return loopback_client(self.url, service, access_key, region, self._session)

    def environment(self, access_key=OPERATOR_KEY):
        """The variables that point another process's AWS SDK at this server and nowhere else."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        }

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, app, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.app = app


class _Handler(BaseHTTPRequestHandler):
    """wsgiref's and werkzeug's servers close the connection after each call, and always answer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each reply waits 40 ms for a delayed ACK

    def handle(self):
        with suppress(ConnectionError):  # tests kill their clients
            super().handle()

    def do_POST(self):
        request = Request.from_values(
            self.path,
            base_url=f"http://{self.headers['Host']}",
            method="POST",
            headers=self.headers.items(),
            data=self.rfile.read(int(self.headers["Content-Length"])),
        )
        try:
            response = Response.from_app(self.server.app, request.environ, buffered=True)
        except ReplyDropped:
            self.close_connection = True
            return
        body = response.get_data()
        self.send_response_only(response.status_code)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
