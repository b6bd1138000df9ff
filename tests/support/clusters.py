# SPDX-License-Identifier: MIT
"""scripts/local-cluster as a module, and questions to its servers."""

import importlib.machinery
import json
import types
import urllib.parse
import urllib.request

import harness

script = types.ModuleType("local_cluster")
importlib.machinery.SourceFileLoader(
    script.__name__, str(harness.SOURCE / "scripts" / "local-cluster")).exec_module(script)
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def new(folder):
    return script.Cluster(folder, str(harness.PERFZONE), script.find_clickhouse())


def api(url, route, **parameters):
    query = urllib.parse.urlencode(parameters, doseq=True)
    with opener.open(f"{url}/api/v1/{route}?{query}", timeout=harness.PATIENCE_SECONDS) as answer:
        return json.load(answer)


def sql(url, text):
    with opener.open(f"{url}/?database=perfzone", text.encode(), timeout=1000) as answer:
        return answer.read().decode()
