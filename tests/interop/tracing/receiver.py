"""An OTLP/HTTP receiver that appends each span to a file as a JSON line: receiver.py FILE."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        assert (self.path, self.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
        body = self.rfile.read(int(self.headers["content-length"]))
        with open(sys.argv[1], "a") as lines:
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                resource = {item.key: item.value.string_value for item in batch.resource.attributes}
                for span in (span for scope in batch.scope_spans for span in scope.spans):
                    record = {item.key: item.value.string_value for item in span.attributes}
                    record |= {
                        "service": resource["service.name"],
                        "kind": Span.SpanKind.Name(span.kind),
                        "name": span.name,
                        "trace": span.trace_id.hex(),
                        "id": span.span_id.hex(),
                        "parent": span.parent_span_id.hex(),
                    }
                    print(json.dumps(record), file=lines)
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()


receiver = HTTPServer(("127.0.0.1", 0), Receiver)
print(f"OTLP endpoint: http://127.0.0.1:{receiver.server_port}", flush=True)
receiver.serve_forever()
