from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")
