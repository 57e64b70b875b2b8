// The examples, by group. One that `needs` something of the store makes its `variables` from a sample of it.

import { SCRATCH } from "./samples.js";

const ofPolicy = ({ policy }) => ({ policy });
const ofState = ({ policy, text }) => ({ policy, state: text });
const ofChat = ({ policy, text }) => ({ policy, chat: [{ role: "user", content: text }] });

export const EXAMPLES = {
  Reviewing: [
    {
      title: "List the policies",
      query: `# What this store holds.
query Policies {
  policies {
    name
    kind
    summary { total episodes avgReward }
  }
}`,
    },
    {
      title: "Report on a policy",
      needs: "episodes",
      variables: ofPolicy,
      query: `# How the runs went, and what goes wrong again and again.
query Report($policy: String!) {
  report(policy: $policy) {
    summary
    habits { description episodes cost }
    errors { message count fix }
  }
}`,
    },
    {
      title: "Find episodes",
      needs: "episodes",
      variables: ({ policy }) => ({ policy, verdict: null }),
      query: `# For the failed runs alone, set the verdict to "FAILED".
query Episodes($policy: String!, $verdict: RunVerdict) {
  findEpisodes(policy: $policy, verdict: $verdict, limit: 5) {
    total
    episodes { id verdict rating opening actions }
  }
}`,
    },
    {
      title: "Read a transcript",
      needs: "episodes",
      variables: ({ policy, episode }) => ({ policy, episode }),
      query: `query Transcript($policy: String!, $episode: ID!) {
  transcript(policy: $policy, episode: $episode) {
    episode { verdict rating }
    lines { step kind name text }
  }
}`,
    },
    {
      title: "Page through the steps",
      needs: "episodes",
      variables: ({ policy }) => ({ policy, after: null }),
      query: `# For the next page, set "after" to this page's endCursor.
query Steps($policy: String!, $after: String) {
  policy(name: $policy) {
    rewards(first: 5, after: $after) {
      nodes { episode state action reward }
      pageInfo { hasNextPage endCursor }
    }
  }
}`,
    },
  ],
  Planners: [
    {
      title: "Rank the actions",
      needs: "planner's steps",
      variables: ofState,
      query: `# "value" assumes the best choices afterwards.
# "earned" is what the logged runs really got.
query Rank($policy: String!, $state: String!) {
  rankActions(policy: $policy, state: $state, limit: 5) {
    action
    value
    earned
    episodes
  }
}`,
    },
    {
      title: "Plan several steps ahead",
      needs: "planner's steps",
      variables: ofState,
      query: `query Plan($policy: String!, $state: String!) {
  plan(policy: $policy, state: $state) {
    value
    stopReason
    steps { state { text } action probability }
  }
  whyNoPlan(policy: $policy, state: $state)
}`,
    },
    {
      title: "Walk the state graph",
      needs: "planner's steps",
      variables: ofState,
      query: `# Actions come best first, and outcomes likeliest first.
query Walk($policy: String!, $state: String!) {
  state(policy: $policy, text: $state, nearest: true) {
    text
    actions {
      action
      value
      outcomes { probability state { text value } }
    }
  }
}`,
    },
  ],
  Chats: [
    {
      title: "Advise a chat's next turn",
      needs: "chats",
      variables: ofChat,
      query: `# "explain" gives advice as a text for the prompt.
query Advice($policy: String!, $chat: JSON!) {
  explain(policy: $policy, messages: $chat)
  rankActions(policy: $policy, messages: $chat, limit: 3) {
    action
    worked
    failed
  }
}`,
    },
    {
      title: "Judge a chat",
      needs: "chats",
      variables: ofChat,
      query: `# The rating to expect, or null if there is too little to go by.
query Judge($policy: String!, $chat: JSON!) {
  judge(policy: $policy, messages: $chat) {
    value
    usual
    reliable
    reasons
  }
}`,
    },
  ],
  Lessons: [
    {
      title: "List lessons and rules",
      needs: "episodes",
      variables: ofPolicy,
      query: `query Lessons($policy: String!) {
  lessons(policy: $policy, limit: 10) {
    experience
    status
    lift { value low high }
  }
  rules(policy: $policy) { kind text action when }
}`,
    },
    {
      title: "Retrieve MemRL's lessons",
      needs: "MemRL lessons",
      variables: ({ policy, text }) => ({ policy, intent: text }),
      query: `# The most useful lessons of the most similar tasks.
query Experiences($policy: String!, $intent: String!) {
  experiences(policy: $policy, intent: $intent) {
    intent
    experience
    q
  }
}`,
    },
  ],
  Writing: [
    {
      title: "Record, ask and clean up",
      query: `# Three operations: choose each beside Run, in this order.
# They touch only the policy "${SCRATCH}".
mutation Record {
  recordSteps(policy: "${SCRATCH}", steps: [
    {id: "${SCRATCH}-1", episode: "run-1",
     state: "the disk is full", action: "rotate logs"}
    {id: "${SCRATCH}-2", episode: "run-1",
     state: "space was freed", action: "close ticket",
     reward: 5, terminated: true}
  ]) { ids }
}

query Ask {
  bestAction(policy: "${SCRATCH}", state: "the disk is full") {
    action
    value
  }
}

mutation CleanUp {
  deletePolicy(policy: "${SCRATCH}")
}`,
    },
  ],
};
