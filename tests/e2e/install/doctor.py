"""Runs `bootgate doctor` and reads its report."""
import re

from harness.bootgate import command


class Report:
    """`report[check]` is that check's grade; `report.says(check)` is its text and its advice."""

    def __init__(self, webhook=None, cluster=None, folder=None, wait="0s"):
        flags = {"--webhook-kubeconfig": webhook, "--kubeconfig": cluster, "--dir": folder, "--wait": wait}
        done = command("doctor", *[f"{flag}={path}" for flag, path in flags.items() if path])
        self.text = done.stdout + done.stderr
        self.checks = re.findall(r"^(ok|warn|FAIL|unknown) +([^:]+): (.*(?:\n +.*)*)", done.stdout, re.M)
        self.failed = [name for grade, name, _ in self.checks if grade == "FAIL"]
        assert self.checks and done.returncode == (1 if self.failed else 0), self.text
        assert all(grade == "ok" or "\n" in text for grade, _, text in self.checks), f"no advice:\n{self.text}"

    def __getitem__(self, check):
        return next((grade for grade, name, _ in self.checks if name == check), None)

    def says(self, check):
        return "".join(text for _, name, text in self.checks if name == check)

    def __repr__(self):
        return self.text


def create_api_server_pod(cluster, name, flags):
    """A pod that shows these flags as kubeadm's would. Nothing runs it."""
    cluster.call("POST", "/api/v1/namespaces/kube-system/pods", {
        "metadata": {"name": name, "labels": {"component": "kube-apiserver"}},
        "spec": {"containers": [{"name": "main", "image": "none", "command": ["kube-apiserver", *flags]}]}})
