//! The six presets. They are only data: one driver runs them all.

use semver::Version;

use super::login_file::LoginFile;
use crate::plan::Preset;

pub struct PresetData {
    pub command: &'static [&'static str],
    /// The agent's own program, whose presence shows that the user has it even if the ACP adapter is missing.
    pub native_program: &'static str,
    pub npm_package: &'static str,
    /// The release that `scripts/real_agents` runs.
    pub version_tried: &'static Version,
    pub sign_in: &'static str,
    /// The mode in which it asks no permission. The sandbox is what confines it.
    pub mode: Option<&'static str>,
    pub model: ModelChoice,
    /// Its folders below the home. Each conversation gets its own.
    pub state: &'static [&'static str],
    /// Copied in, and back if the agent refreshes it.
    pub login: Option<&'static LoginFile>,
    /// Copied in, and never back: they can name programs to run.
    pub settings: &'static [&'static str],
    /// The one of them that can name hooks.
    pub hooks_file: Option<&'static str>,
    pub other_login: OtherLogin,
    /// Globs for the variables that hold its keys and provider settings.
    pub variables: &'static [&'static str],
    /// For its model and its sign-in. `{NAME}` stands for a variable of the worker's.
    pub hosts: &'static [&'static str],
    /// It asks for these by itself, for updates and telemetry, and works without them.
    pub needless_hosts: &'static [&'static str],
    /// Set unless the user has.
    pub defaults: &'static [(&'static str, &'static str)],
    /// The variable that moves its first state folder. Setting it also stops it keeping files elsewhere in the home.
    pub state_variable: Option<&'static str>,
    /// A variable to point at a file with these contents.
    pub defaults_file: Option<(&'static str, &'static str)>,
    pub signed_out: SignedOut,
}

/// A way of signing in that takes more than a copy of a file or a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OtherLogin {
    None,
    ClaudeConsole,
    GeminiKey,
}

/// What an agent does when it has no login.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignedOut {
    RefusesConversation,
    RefusesPrompt,
}

pub enum ModelChoice {
    Variable(&'static str),
    /// A variable that holds `{"model": ...}`.
    JsonVariable(&'static str),
    Flag(&'static str),
    /// ACP's `session/set_config_option`.
    ConfigOption,
    /// The same, but it is never left to choose a model or a provider for itself.
    Opencode,
}

const PLAIN: PresetData = PresetData {
    command: &[],
    native_program: "",
    npm_package: "",
    version_tried: &Version::new(0, 0, 0),
    sign_in: "",
    mode: None,
    model: ModelChoice::ConfigOption,
    state: &[],
    login: None,
    settings: &[],
    hooks_file: None,
    other_login: OtherLogin::None,
    variables: &[],
    hosts: &[],
    needless_hosts: &[],
    defaults: &[],
    state_variable: None,
    defaults_file: None,
    signed_out: SignedOut::RefusesConversation,
};

const CLAUDE: PresetData = PresetData {
    command: &["claude-agent-acp"],
    native_program: "claude",
    npm_package: "@agentclientprotocol/claude-agent-acp",
    version_tried: &Version::new(0, 119, 2),
    sign_in: "run `claude` and sign in, or set ANTHROPIC_API_KEY",
    mode: Some("bypassPermissions"),
    model: ModelChoice::Variable("ANTHROPIC_MODEL"),
    state: &[".claude"],
    login: Some(&LoginFile {
        path: ".claude/.credentials.json",
        access_token: "/accessToken",
        other_secrets: &["/refreshToken"],
        stamp: "/expiresAt",
    }),
    settings: &[".claude/settings.json", ".claude/CLAUDE.md"],
    hooks_file: Some(".claude/settings.json"),
    other_login: OtherLogin::ClaudeConsole,
    variables: &[
        "ANTHROPIC_*",
        "CLAUDE_CODE_{OAUTH_TOKEN,MAX_RETRIES,USE_*}",
        "AWS_{BEARER_TOKEN_BEDROCK,REGION}",
        "CLOUD_ML_REGION",
    ],
    hosts: &[
        "api.anthropic.com",
        "claude.ai",
        "platform.claude.com",
        "console.anthropic.com",
        "bedrock.{AWS_REGION}.amazonaws.com",
        "bedrock-runtime.{AWS_REGION}.amazonaws.com",
        "aiplatform.googleapis.com",
        "{CLOUD_ML_REGION}-aiplatform.googleapis.com",
        "{ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com",
    ],
    // With its usual retries it sits out a rate limit in silence for three minutes.
    defaults: &[("CLAUDE_CODE_MAX_RETRIES", "2"), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")],
    state_variable: Some("CLAUDE_CONFIG_DIR"),
    signed_out: SignedOut::RefusesPrompt,
    ..PLAIN
};

const CODEX: PresetData = PresetData {
    command: &["codex-acp"],
    native_program: "codex",
    npm_package: "@agentclientprotocol/codex-acp",
    version_tried: &Version::new(2, 18, 0),
    sign_in: "run `codex login`, or set OPENAI_API_KEY",
    mode: Some("agent-full-access"),
    model: ModelChoice::JsonVariable("CODEX_CONFIG"),
    state: &[".codex"],
    login: Some(&LoginFile {
        path: ".codex/auth.json",
        access_token: "/tokens/access_token",
        other_secrets: &["/tokens/refresh_token", "/tokens/id_token", "/OPENAI_API_KEY"],
        stamp: "/last_refresh",
    }),
    settings: &[".codex/config.toml", ".codex/AGENTS.md"],
    variables: &["OPENAI_*", "CODEX_{API_KEY,CONFIG}"],
    hosts: &["api.openai.com", "chatgpt.com", "auth.openai.com"],
    needless_hosts: &["github.com", "api.github.com"],
    defaults: &[("DEFAULT_AUTH_REQUEST", r#"{"methodId":"api-key"}"#)],
    state_variable: Some("CODEX_HOME"),
    ..PLAIN
};

const GEMINI: PresetData = PresetData {
    command: &["gemini", "--acp"],
    native_program: "gemini",
    npm_package: "@google/gemini-cli",
    version_tried: &Version::new(0, 72, 0),
    sign_in: "set GEMINI_API_KEY, and if `gemini` was signed in before, choose the key with /auth. A Google account \
        now works only with a Code Assist Standard or Enterprise licence",
    mode: Some("yolo"),
    model: ModelChoice::Variable("GEMINI_MODEL"),
    state: &[".gemini"],
    login: Some(&LoginFile {
        path: ".gemini/oauth_creds.json",
        access_token: "/access_token",
        other_secrets: &["/refresh_token"],
        stamp: "/expiry_date",
    }),
    settings: &[
        ".gemini/settings.json",
        ".gemini/.env",
        ".gemini/google_accounts.json",
        ".gemini/gemini-credentials.json",
    ],
    hooks_file: Some(".gemini/settings.json"),
    other_login: OtherLogin::GeminiKey,
    variables: &["GEMINI_{API_KEY,MODEL}", "GOOGLE_{API_KEY,CLOUD_PROJECT,CLOUD_LOCATION,GENAI_*,GEMINI_*,VERTEX_*}"],
    hosts: &[
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "oauth2.googleapis.com",
        "aiplatform.googleapis.com",
        "{GOOGLE_CLOUD_LOCATION}-aiplatform.googleapis.com",
        "aiplatform.{GOOGLE_CLOUD_LOCATION}.rep.googleapis.com",
    ],
    needless_hosts: &["play.googleapis.com"],
    defaults: &[("GEMINI_CLI_TRUST_WORKSPACE", "true")],
    ..PLAIN
};

const OPENCODE: PresetData = PresetData {
    command: &["opencode", "acp"],
    native_program: "opencode",
    npm_package: "opencode-ai",
    version_tried: &Version::new(1, 19, 6),
    sign_in: "run `opencode auth login`, or set a provider's API key, and name a `model`",
    mode: Some("build"),
    model: ModelChoice::Opencode,
    state: &[".local/share/opencode", ".config/opencode"],
    login: Some(&LoginFile {
        path: ".local/share/opencode/auth.json",
        access_token: "/access",
        other_secrets: &["/refresh"],
        stamp: "/expires",
    }),
    settings: &[".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"],
    variables: &[
        "OPENCODE_{API_KEY,CONFIG_CONTENT,DISABLE_*}",
        "{ANTHROPIC,OPENAI,OPENROUTER,GEMINI,GROQ,MISTRAL,DEEPSEEK,XAI}_API_KEY",
    ],
    hosts: &[
        "models.dev",
        "models.opencode.ai",
        "opencode.ai",
        "api.anthropic.com",
        "api.openai.com",
        "chatgpt.com",
        "auth.openai.com",
        "openrouter.ai",
        "generativelanguage.googleapis.com",
        "api.groq.com",
        "api.mistral.ai",
        "api.deepseek.com",
        "api.x.ai",
        "api.githubcopilot.com",
    ],
    defaults: &[("OPENCODE_DISABLE_AUTOUPDATE", "1"), ("OPENCODE_PERMISSION", r#"{"*":"allow","question":"deny"}"#)],
    ..PLAIN
};

const QWEN: PresetData = PresetData {
    command: &["qwen", "--acp"],
    native_program: "qwen",
    npm_package: "@qwen-code/qwen-code",
    version_tried: &Version::new(0, 35, 1),
    sign_in: "run `qwen` and choose a plan or a key with /auth, or set OPENAI_API_KEY, OPENAI_BASE_URL and \
        OPENAI_MODEL. The free Qwen OAuth login has ended",
    mode: Some("yolo"),
    model: ModelChoice::Flag("--model"),
    state: &[".qwen"],
    login: Some(&LoginFile {
        path: ".qwen/subscription_credentials.json",
        access_token: "/tokens/access_token",
        other_secrets: &["/tokens/refresh_token"],
        stamp: "/tokens/expiresAt",
    }),
    settings: &[".qwen/settings.json", ".qwen/.env"],
    hooks_file: Some(".qwen/settings.json"),
    variables: &["OPENAI_*", "QWEN_MODEL", "{DASHSCOPE,QWENCLOUD}_API_KEY", "BAILIAN_*"],
    hosts: &[
        "dashscope.aliyuncs.com",
        "dashscope-intl.aliyuncs.com",
        "dashscope-us.aliyuncs.com",
        "coding.dashscope.aliyuncs.com",
        "coding-intl.dashscope.aliyuncs.com",
        "cn-hongkong.dashscope.aliyuncs.com",
        "token-plan.*.maas.aliyuncs.com",
        "maas.qwencloudapi.com",
        "token-plan.maas.qwencloudapi.com",
        "maas.qianwenaiapi.com",
        "token-plan.maas.qianwenaiapi.com",
        "api.qwen.ai",
        "auth.qwen.ai",
        "chat.qwen.ai",
        "api.openai.com",
    ],
    needless_hosts: &["models.dev", "*.rum.aliyuncs.com"],
    // It would otherwise sit out a rate limit in silence, and make two model calls a turn that nobody reads.
    defaults_file: Some((
        "QWEN_CODE_SYSTEM_DEFAULTS_PATH",
        r#"{"model": {"generationConfig": {"maxRetries": 0}}, "memory": {"enableManagedAutoMemory": false},
            "ui": {"enableFollowupSuggestions": false}}"#,
    )),
    ..PLAIN
};

const COPILOT: PresetData = PresetData {
    command: &["copilot", "--acp", "--allow-all", "--no-auto-update", "--no-ask-user"],
    native_program: "copilot",
    npm_package: "@github/copilot",
    version_tried: &Version::new(1, 0, 102),
    // GH_TOKEN is not passed on, since it can usually push.
    sign_in: "set COPILOT_GITHUB_TOKEN; a login in the system keyring is out of the sandbox's reach",
    model: ModelChoice::Flag("--model"),
    state: &[".copilot"],
    settings: &[".copilot/config.json", ".copilot/settings.json"],
    variables: &["COPILOT_{GITHUB_TOKEN,MODEL,OFFLINE,PROVIDER_*}", "GH_HOST"],
    hosts: &[
        "api.github.com",
        "api.githubcopilot.com",
        "api.*.githubcopilot.com",
        "api.{GH_HOST}",
        "copilot-api.{GH_HOST}",
    ],
    state_variable: Some("COPILOT_HOME"),
    ..PLAIN
};

impl PresetData {
    pub fn of(preset: Preset) -> &'static Self {
        match preset {
            Preset::Claude => &CLAUDE,
            Preset::Codex => &CODEX,
            Preset::Gemini => &GEMINI,
            Preset::Opencode => &OPENCODE,
            Preset::Qwen => &QWEN,
            Preset::Copilot => &COPILOT,
        }
    }

    pub fn install_command(&self) -> String {
        format!("npm install -g {}", self.npm_package)
    }
}
