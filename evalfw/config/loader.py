"""Hydra's config loader, with none of Hydra's global state, so that it also works inside the user's own Hydra app."""

import os

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.utils import setup_globals

from evalfw.config.files import ConfFolders
from evalfw.config.source import FlatSource


def our_loader(conf: ConfFolders) -> ConfigLoaderImpl:
    """For our own groups. It is spared Hydra's search for plugins, which imports every installed launcher."""
    search_path = ConfigSearchPathImpl()
    search_path.append("main", _registered(conf))
    search_path.append("schema", "structured://")
    return ConfigLoaderImpl(search_path)


def whole_loader(conf: ConfFolders) -> ConfigLoaderImpl:
    """With Hydra's own groups and plugins too."""
    return ConfigLoaderImpl(create_config_search_path(_registered(conf)))


def _registered(conf: ConfFolders) -> str:
    if not hasattr(version.getbase(), "major"):  # Unless the user's own Hydra app has chosen.
        version.setbase("1.3")
    setup_globals()
    for source in (FlatSource, StructuredConfigSource):
        SourcesRegistry.instance().register(source)
    return f"{FlatSource.scheme()}://{os.pathsep.join(map(str, conf.folders))}"
