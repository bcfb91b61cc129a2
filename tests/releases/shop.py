"""The site that the recorded manifests enter orders into."""

from tests.support.site import Response

_FORM = '<form method=post action="/orders"><input name=ref value="{ref}"><button>Post</button>'


def open_shop(site, *, faulty):
    """A faulty shop treats an order as the last word of its `ref` says."""

    def take(request):
        ref = request.form["ref"]
        if faulty and ref.endswith("freed"):
            return Response("No.", 422)
        if not (faulty and ref.endswith("unknown")):
            site.routes[f"/orders/{ref}"] = {"ref": ref}
        return "Thank you."

    site.routes |= {"/new": lambda request: _FORM.format(**request.query), "/orders": take}
    site.routes["/slow"] = "Here at last."
