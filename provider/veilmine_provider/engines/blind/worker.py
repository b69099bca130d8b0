"""A process that multiplies the pieces of blind rounds."""

from veilmine_common.blind.scheme import Scheme
from veilmine_common.errors import VeilmineError
from veilmine_provider.child import serving_the_parent
from veilmine_provider.engines.blind.multiply import multiply


def main() -> None:
    with serving_the_parent() as parent:
        scheme = Scheme()
        while True:
            try:
                parent.send(multiply(scheme, parent.recv()))
            except VeilmineError as error:
                parent.send(error)


if __name__ == "__main__":
    main()
