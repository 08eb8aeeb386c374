DROP TABLE notes, sign_ins, tokens, agent_pauses, hosts, requests, logs, packs, events, jobs, rounds, directives, subtasks, configs, plans, runs;
