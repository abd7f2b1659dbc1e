"""An S3 server of the tests' own: SeaweedFS."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import free_port, is_listening, require_program, running, wait_until

_KEY, _SECRET = "tests", "not-a-secret"


@contextmanager
def s3_server(bucket):
    """Gives the environment that leads a client to the server, which has this bucket."""
    weed = require_program("weed", Path.home() / ".cache/memvouch-ci/seaweedfs/bin")
    ports = {
        f"{part}.port{grpc}": free_port() for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
    }
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with tempfile.TemporaryDirectory() as folder:
        identity = {"name": "tests", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
        identities = Path(folder, "identities.json")
        identities.write_text(json.dumps({"identities": [identity]}))
        options = {
            **ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3": "true",
            "s3.config": identities,
            "s3.port.iceberg": 0,
            "s3.localSocket": Path(folder, "s3.sock"),
            "filer.localSocket": Path(folder, "filer.sock"),
            "master.telemetry": "false",
            "master.raftHashicorp": "true",  # It elects itself sooner.
            "master.volumeSizeLimitMB": 16,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
        }
        command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        with running(command, lambda: is_listening(ports["s3.port"]), cwd=folder) as server:
            wait_until(lambda: _takes_a_file(endpoint, bucket), seconds=60)
            yield {
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_ACCESS_KEY_ID": _KEY,
                "AWS_SECRET_ACCESS_KEY": _SECRET,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": str(Path(folder, "none")),
                "AWS_SHARED_CREDENTIALS_FILE": str(Path(folder, "none")),
            }
            server.kill()  # It would linger for its peers, and has none.


def _takes_a_file(endpoint, bucket):
    import s3fs

    files = s3fs.S3FileSystem(
        key=_KEY, secret=_SECRET, endpoint_url=endpoint, skip_instance_cache=True, use_listings_cache=False
    )
    try:
        files.mkdirs(bucket, exist_ok=True)
        files.pipe_file(f"{bucket}/probe", b"ready")
        files.rm(f"{bucket}/probe")
    except OSError:
        return False
    return True
