import pytest

from graphmem.chats.credentials import Credentials

# All made up, and put together here so that no scanner takes them for real ones.
KEY = "sk-test-" + "A1b2" * 8


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use {} for billing", KEY),
        ("the id is {}", "AKIA" + "Q7" * 8),
        ("git clone with {}", "ghp_" + "a1B" * 12),
        ("jwt {}", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + "c2lnbmF0dXJl"),
        ("My password is {}.", "hunter2"),
        ('{{"client_secret": "{}"}}', "two words"),
        ("export DB_PASSWORD={} && run", "letmein"),
        ("psql postgres://app:{}@db/shop", "s3cr3t"),
        ("curl -H 'Authorization: Bearer {}' x", "abc.def-123456"),
        ("curl -u ann:{} x", "opensesame"),
        ("mysql -u root -p{} shop", "opensesame"),
        ("deploy --token {} now", "opensesame"),
        ("key:\n{}", "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\nabc"),
    ],
)
def test_a_credential_is_hidden_and_the_text_around_it_stays(text, secret):
    hidden = Credentials().text(text.format(secret))
    assert hidden == text.format("[secret]") == Credentials().text(hidden)


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password, and the token expired",
        "My password is wrong",
        '{"next_page_token": "abc123", "max_tokens": 100}',
        "export API_KEY=$API_KEY",
        "PASS: the test of 2 logins, with PWD=/home/ann",
        "To reset your password: https://example.com/reset",
        "find / -name mysql -print",
        "task-management-and-scheduling-2",
        "commit 3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b",
    ],
)
def test_talk_of_credentials_is_left_alone(text):
    assert Credentials().text(text) == text


def test_a_value_that_a_field_names_is_hidden_in_prose_too():
    arguments = {"login": {"user": "ann", "Password": "made-up-pass", "pin": 4711, "remember": True}}
    credentials = Credentials(arguments)
    assert credentials.text("Try made-up-pass") == "Try [secret]"
    assert credentials.data(arguments) == {
        "login": {"user": "ann", "Password": "[secret]", "pin": "[secret]", "remember": True}
    }


IN_CONFIG_FILES = [
    "password: {}",
    "password:\t{}",
    "  db_password: '{}'  # the main one",
    "password: |\n  {}\nuser: ann",
    "- name: DB_PASSWORD\n  value: {}",
    "environment:\n  - POSTGRES_PASSWORD={}\n  - PORT=1",
    "client-key-data: {}",
    "credentials:\n  - {}\nuser: ann",
    '<entry key="db.password">{}</entry>',
    'password               = "{}"',
    "aws_secret_access_key    = {}",
    'token = """{}"""',
    'api_keys = ["{}"]',
    'variable "db_password" {{\n  type = string\n  default = "{}"\n}}',
    "SECRET_KEY_BASE={}",
    "STRIPE_KEY={}",
    "PGPASSWORD={} psql -h db",
    "MYSQL_PWD={}",
    "SMTP_PASS={}\nSMTP_PORT=25",
    "GITHUB_TOKEN_PROD={}",
    "spring.datasource.password={}",
    "ENV DB_PASSWORD {}",
    "requirepass {}",
    "machine example.com login ann password {}",
    "db.example.com:5432:shop:ann:{}",
    "//registry.example.com/:_authToken={}",
    '{{"auths": {{"example.com": {{"auth": "{}"}}}}}}',
    '{{"name": "DB_PASSWORD", "value": "{}"}}',
    '{{\\"password\\": \\"{}\\"}}',
    "<password>{}</password>",
    '<add key="ApiKey" value="{}" />',
    "**Password:** {}",
    "**Password**: `{}`",
    "| API key | {} |",
]
IN_CONNECTION_STRINGS_AND_HEADERS = [
    "Server=db;Uid=ann;Pwd={};Database=shop",
    "Driver=x;PWD={};UID=ann",
    "Server=db;Password={{{}}};Encrypt=yes",
    "Endpoint=sb://x/;SharedAccessKeyName=root;SharedAccessKey={}",
    "host=db user=ann password={} dbname=shop",
    "jdbc:mysql://db/shop?user=ann&password={}&ssl=true",
    "redis://:{}@cache:6379/0",
    "https://{}@example.com/shop.git",
    "ann:{}@tcp(db:3306)/shop",
    "https://example.com/file?sv=1&sig={}",
    "Cookie: {}",
    "Authorization: Basic {}",
    "curl -H 'X-Api-Key: {}' x",
]
IN_CODE = [
    'connect(user="ann", passwd="{}")',
    "connect(user='ann', pwd='{}')",
    'api_key: str = "{}"',
    'const apiKey: string | null = "{}";',
    'var password string = "{}"',
    'secret = b"{}"',
    'Client(api_key=SecretStr("{}"))',
    'os.environ["OPENAI_API_KEY"] = "{}"',
    'os.getenv("DB_PASSWORD", "{}")',
    "define('DB_PASSWORD', '{}');",
    "'password' => '{}',",
    'source.setPassword("{}");',
    'requests.get(url, auth=("ann", "{}"))',
    'HTTPBasicAuth("ann", "{}")',
    'smtp.login("ann", "{}")',
    'run(["deploy", "--token", "{}"])',
    "CREATE USER bob IDENTIFIED BY '{}';",
    'password: str = Field(default="{}")',
    "SET PASSWORD FOR bob = '{}';",
    "ALTER ROLE bob WITH PASSWORD '{}';",
]
IN_COMMANDS = [
    "deploy --db-password={} now",
    "deploy --client-secret '{}' now",
    "keytool -list -storepass {}",
    "docker login -u bob -p {} example.com",
    "mongosh -u bob -p {}",
    "sqlcmd -S db -U sa -P {}",
    "redis-cli -h cache -a {} ping",
    "ldapsearch -D cn=bob -w {}",
    "ssh-keygen -t ed25519 -N {}",
    'ConvertTo-SecureString "{}" -AsPlainText',
    "openssl enc -k {}",
    "smbclient //x/y -U bob%{}",
    "sqlplus bob/{}@shop",
    "htpasswd -bc users bob {}",
    "aws configure set aws_secret_access_key {}",
    "gh secret set DEPLOY --body {}",
    "echo 'bob:{}' | chpasswd",
    "echo {} | docker login -u bob --password-stdin",
]


@pytest.mark.parametrize("forms", [IN_CONFIG_FILES, IN_CONNECTION_STRINGS_AND_HEADERS, IN_CODE, IN_COMMANDS])
def test_a_password_is_hidden_in_each_common_form(forms):
    hidden = [Credentials().text(form.format("madeUpValue2041")) for form in forms]
    assert hidden == [form.format("[secret]") for form in forms] == list(map(Credentials().text, hidden))


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("DB_PASSWORD={}", "a;b,c&d"),
        ("password: {}\nuser: ann", "correct horse battery"),
        ("Cookie: {}\nHost: x", "theme=dark; sid=abc"),
        ("postgres://app:{}@db/shop", "p@ss/w0rd"),
        ('password = "{}"', 'it\\"s mine'),
        ("DB_PASSWORD={}", "$ecret(1"),
    ],
)
def test_a_password_with_spaces_or_punctuation_is_hidden_whole(text, secret):
    assert Credentials().text(text.format(secret)) == text.format("[secret]")


def test_code_that_only_handles_credentials_is_left_alone():
    code = """def log_in(user: str, password: str, token: Token | None = None):
    password = request.form["password"]
    api_key = os.getenv("API_KEY")
    self.secret = settings.SECRET_KEY
    token = next(tokens)
    auth = merge(auth, self.auth)
    if password == stored or key in ("password", "email"):
        pass
    if not password:
        return
    PASSWORD_FILE = "/run/secrets/db"
    PRIMARY_KEY = "id"
    url = "http://localhost:8000/@ann"
    # docker run -p 8080:80 shop
    password: ${DB_PASSWORD}"""
    assert Credentials(code).text(code) == code


def test_a_value_is_hidden_by_the_name_or_the_option_beside_it():
    data = {"env": [{"name": "DB_PASSWORD", "value": "x"}, {"name": "PORT", "value": "80"}]}
    assert Credentials().data(data | {"argv": ["deploy", "--token", "x", "now"]}) == {
        "env": [{"name": "DB_PASSWORD", "value": "[secret]"}, {"name": "PORT", "value": "80"}],
        "argv": ["deploy", "--token", "[secret]", "now"],
    }


def test_a_short_pin_is_hidden_elsewhere_only_as_a_whole_word():
    assert (
        Credentials({"pin": 4711}).text("It is 4711, for order 147113") == "It is [secret], for order 147113"
    )


@pytest.mark.parametrize(
    "form",
    [
        "Mein Passwort ist {}.",
        "Kennwort: {}",
        "Mon mot de passe est {}, merci",
        "Mi contraseña es {}",
        "Minha senha é {}",
        "Мой пароль {}",
        "我的密码是{}，谢谢",
        "パスワードは{}です",
        'wachtwoord = "{}"',
        "env:\n- value: {}\n  name: DB_PASSWORD\n- value: kept\n  name: PORT",
        '[{{"value": "{}", "name": "API_TOKEN"}}]',
    ],
)
def test_a_password_is_hidden_in_other_languages_and_before_its_name(form):
    assert Credentials().text(form.format("madeUp2041")) == form.format("[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "Mein Passwort ist falsch, Ticket 48213",
        "J'ai oublié mon mot de passe hier à 18h30",
        "- name: PORT\n  value: 8080\n- name: DB_PASSWORD\n  valueFrom: vault",
    ],
)
def test_what_only_stands_near_such_a_name_is_left_alone(text):
    assert Credentials().text(text) == text


def test_a_field_that_is_named_in_another_language_is_hidden():
    assert Credentials().data({"neuesPasswort": "x", "пароль": "y", "Ort": "z"}) == {
        "neuesPasswort": "[secret]",
        "пароль": "[secret]",
        "Ort": "z",
    }
