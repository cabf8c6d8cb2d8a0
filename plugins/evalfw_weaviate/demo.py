"""The retail demo on Weaviate. It loads the catalogue into a collection of its own, and touches no other."""

import asyncio
from uuid import UUID

from weaviate.classes.config import Configure, DataType, Property
from weaviate.classes.data import DataObject
from weaviate.classes.query import Filter

from evalfw.plugin import ConfigError, Outage, Resources, call
from evalfw_local.documents import Documents, DocumentsSettings, read_documents
from evalfw_local.embeddings import MINILM, Embedder
from evalfw_weaviate.target import WeaviateSettings, WeaviateTarget

_CATALOGUE = "demo:retail_products.csv"
_OUR_MARK = "The catalogue of evalfw's retail demo. It may be deleted."
_LOAD_S = 20


class RetailWeaviate(WeaviateTarget):
    def __init__(self, settings: WeaviateSettings, resources: Resources) -> None:
        super().__init__(settings, resources)
        self._catalogue_embedder = Embedder(settings.embedding_model or MINILM, resources.folder, resources.say)

    async def prepare(self) -> None:
        documents = read_documents(_CATALOGUE, DocumentsSettings(id_field="sku"))
        vectors = await call(self._catalogue_embedder.embed, documents.passages(documents.text_columns()))
        await self._claim_collection(documents)
        collection = self.client.collections.use(self.settings.collection)
        # Fixed UUIDs make a second load replace the first. In the file's order, they also break ties as the file does.
        objects = [
            DataObject(row | {"price": float(row["price"])}, UUID(int=number), vector.tolist())
            for number, (row, vector) in enumerate(zip(documents.rows, vectors, strict=True), start=1)
        ]
        try:
            async with asyncio.timeout(min(_LOAD_S, self.settings.timeout_s)):
                refused = (await collection.data.insert_many(objects)).errors
                await collection.data.delete_many(
                    Filter.by_id().contains_none([each.uuid for each in objects if each.uuid])
                )
        except TimeoutError:
            raise self.grpc_is_closed() from None
        if refused:  # The client returns these, and does not raise.
            causes = "; ".join(f"{documents.ids[index]}: {error.message}" for index, error in list(refused.items())[:5])
            raise Outage(f"Weaviate refused {len(refused)} of {len(objects)} products. {causes}")
        await super().prepare()

    async def _claim_collection(self, documents: Documents) -> None:
        name = self.settings.collection
        collections = self.client.collections
        if not await collections.exists(name):
            kinds = {
                column: DataType.NUMBER if column == "price" else DataType.TEXT
                for column in ["sku", *documents.columns]
            }
            properties = [Property(name=column, data_type=kind) for column, kind in kinds.items()]
            await collections.create(
                name, description=_OUR_MARK, properties=properties, vector_config=Configure.Vectors.self_provided()
            )
        elif (await collections.use(name).config.get()).description != _OUR_MARK:
            raise ConfigError(
                f"The collection {name} is not the demo's, so it is left alone. To search it, use target=weaviate."
            )
