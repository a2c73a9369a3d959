"""From recordings to a policy: stimulate brain slices against seizures.

The recordings are simulated here. Give `Dataset` your own EDF, ABF or NWB files instead.
The small ensemble and the low effort keep the run short; omit them in practice.
"""

import pandas as pd

import kybern

kybern.simulate("slice", "slices.csv", instances=3, policy="explore", duration=600)
data = kybern.Dataset("slices.csv", observe="field", action="stim", label="seizure", step=0.2)
model = kybern.fit(data, members=2, max_updates=1500)
policy = kybern.learn(model, reward="-stim - 20*seizure", effort=0.25)
policy.save("policy.kyb")

# A different seed samples slices that are not in the training data.
report = kybern.evaluate(policy, sim="slice", instances=2, duration=300, seed=1)
report.save("evaluation.html")
for baseline in report["baselines"]:
    print(f"cost of {baseline['name']}: {baseline['mean']['cost']:.3f}")
print(f"cost of the policy: {report['mean']['cost']:.3f}")

controller = kybern.Controller(policy)
decisions = [controller.observe(sample) for sample in pd.read_csv("slices.csv")["field"][:3000]]
print("pulses in a minute:", sum(decision.actions[0] for decision in decisions if decision))
