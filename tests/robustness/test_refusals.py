from refusals import CASES, fault_in
from workspace import WorkspaceTest


class Refusals(WorkspaceTest):
    def check(self, prepare, message):
        words = prepare(self.space)
        before = self.space.files()
        self.assertIsNone(fault_in(self.space.run(*words), message))
        self.assertEqual(self.space.files(), before)


for name, case in CASES.items():
    setattr(Refusals, f"test_{name}", lambda self, case=case: self.check(*case))
