"""From a CSV of patients to a personal policy: schedule two HIV drugs for a new patient.

The patients are simulated here, under random treatment. The small ensemble and the low effort keep
the run short; omit them in practice.
"""

import pandas as pd

import kybern

kybern.simulate("hiv", "patients.csv", instances=6, policy="random", episodes=4)
table = pd.read_csv("patients.csv")
observed_columns = list(table.columns.drop(["individual", "episode", "time", "action", "reward"]))

training_data = kybern.Dataset(table[table["individual"] < 5], observe=observed_columns)
model = kybern.fit(training_data, members=2, max_updates=1500)

first_episode = table[(table["individual"] == 5) & (table["episode"] == 0)]
adapted_model = kybern.adapt(model, first_episode)
policy = kybern.learn(adapted_model, effort=0.1)
policy.save("patient5.kyb")

report = kybern.evaluate(policy, sim="hiv", instances=6, only=5)
print(f"best baseline: {report.to_frame('baselines')['mean.return'].max():.4g}")
print(f"personal policy: {report['mean']['return']:.4g}")
