"""A remote server with OAuth, by the official SDK: its own authorization server, whose user always agrees.

It prints its port. Files in the folder that it is given steer it, and it lists its tokens in `issued`.
"""

import secrets
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

FOLDER = Path(sys.argv[1])


def revoked():
    return (FOLDER / "revoked").read_text().split() if (FOLDER / "revoked").exists() else []


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        if client_id != "given":
            return self.clients.get(client_id)
        return OAuthClientInformationFull(
            client_id="given",
            client_secret="given-secret",
            token_endpoint_auth_method="client_secret_basic",
            redirect_uris=[(FOLDER / "redirect").read_text()],
            scope="notes admin",
        )

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if (FOLDER / "deny").exists():
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code, given = secrets.token_hex(), params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return None if refresh_token in revoked() else self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        # Each is good only once.
        return self.issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return None if token in revoked() else self.access.get(token)

    def issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        about = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        with (FOLDER / "issued").open("a") as issued:
            print(access, refresh, file=issued)
        life = 0 if (FOLDER / "brief").exists() else 3600
        return OAuthToken(
            access_token=access, refresh_token=refresh, expires_in=life, scope=" ".join(grant.scopes)
        )


listener = socket.create_server(("127.0.0.1", 0))
ORIGIN = f"http://127.0.0.1:{listener.getsockname()[1]}"
settings = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=f"{ORIGIN}/mcp",
    validate_token_resource=True,
    required_scopes=["notes"],
    client_registration_options=ClientRegistrationOptions(enabled=not (FOLDER / "redirect").exists()),
)
server = MCPServer("vendor", auth_server_provider=Provider(), auth=settings)


@server.tool()
def get_session() -> str:
    """Gets the current session."""
    return f"Signed in with {get_access_token().token}"


print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
