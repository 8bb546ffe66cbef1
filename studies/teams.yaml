# Does a team serve a user better than one agent with all of its tools? Our tiny team, on the embedded model,
# which is far too small to be trusted as a judge: name a stronger one under `models.judge`.
model: {temperature: 0.3, max_field_chars: 80}
models:
  judge: {temperature: 0}
data: {name: tiny_team, limit: 2}
conditions:
  team: {method: team, max_user_turns: 1, max_steps: 2, max_parallel: 1, max_calls: 400, models: {judge: judge}}
  single: {method: single_agent, max_user_turns: 1, max_steps: 2, max_parallel: 1, max_calls: 400, models: {judge: judge}}
