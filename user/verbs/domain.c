/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Protection, parent, thread and XRC domains. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/apart.h"
#include "verbs/objects.h"

enum {
	/* Lets a confidential guest share buffers with an adapter. Here no adapter reads them. */
	ALLOW_UNPROTECTED_MEMORY = 1 << 2
};

static void count_wrapped(const struct ibv_parent_domain_init_attr *parent, int change)
{
	if (parent->pd)
		pd_of(parent->pd)->object.users += change;
	if (parent->td)
		td_of(parent->td)->object.users += change;
}

static struct ibv_pd *create_pd(struct ibv_context *context,
				const struct ibv_parent_domain_init_attr *parent)
{
	struct device *device = context_of(context)->device;
	struct verbs_pd *pd = malloc(sizeof(*pd));

	if (!pd)
		return NULL;
	lock_take(&device->lock);

	int error = object_add(context, &pd->object, OBJECT_PD, &pd->ibv);

	if (!error)
		count_wrapped(parent, 1);
	lock_release(&device->lock);
	if (error) {
		free(pd);
		return NULL;
	}
	pd->ibv = (struct ibv_pd){ context, pd->object.handle };
	pd->parent = *parent;
	return &pd->ibv;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	VERB(ibv_alloc_pd, context);
	FAIL_BY_RULE(context, ibv_alloc_pd, NULL);
	return create_pd(context, &(struct ibv_parent_domain_init_attr){ 0 });
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	VERB_AS("ibv_alloc_parent_domain", alloc_parent_domain, context, attr);
	FAIL_BY_RULE(context, ibv_alloc_parent_domain, NULL);
	struct ibv_parent_domain_init_attr parent = { .pd = attr->pd, .td = attr->td };

	if (adapter_require(PARENT_DOMAINS))
		return NULL;
	if (!attr->pd || pd_of(attr->pd)->parent.pd)
		return refuse_null(EINVAL, "pd must be a plain protection domain");
	if (attr->comp_mask & ~(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT | ALLOW_UNPROTECTED_MEMORY))
		return refuse_null(EINVAL, "comp_mask has unknown bits");
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) {
		parent.alloc = attr->alloc;
		parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		parent.pd_context = attr->pd_context;
	return create_pd(context, &parent);
}

int ibv_dealloc_pd(struct ibv_pd *ibv)
{
	VERB(ibv_dealloc_pd, ibv);
	FAIL_BY_RULE(ibv->context, ibv_dealloc_pd, errno);
	struct device *device = device_of(ibv);
	struct verbs_pd *pd = pd_of(ibv);

	lock_take(&device->lock);

	int error = object_remove(ibv->context, &pd->object);

	if (!error)
		count_wrapped(&pd->parent, -1);
	lock_release(&device->lock);
	if (!error)
		free_handle_memory(ibv, pd);
	return error;
}

void *domain_allocate(struct ibv_pd *pd, size_t size, enum object_kind kind, bool *from_allocator)
{
	const struct ibv_parent_domain_init_attr *parent = pd ? &pd_of(pd)->parent : NULL;
	void *memory = IBV_ALLOCATOR_USE_DEFAULT;

	if (parent && parent->alloc && parent->free)
		memory =
			parent->alloc(pd, parent->pd_context, size, __alignof__(max_align_t), kind);
	*from_allocator = memory != IBV_ALLOCATOR_USE_DEFAULT;
	/* The data path writes nothing in a QP's handle, and there may be many. */
	if (!*from_allocator)
		return kind == OBJECT_QP ? calloc(1, size) : allocate_apart(size);
	return memory ? memset(memory, 0, size)
		      : refuse_null(ENOMEM, "the parent domain's allocator failed");
}

void domain_free(struct ibv_pd *pd, void *memory, enum object_kind kind, bool from_allocator)
{
	int saved = errno;

	free_handle_memory(memory, from_allocator ? NULL : memory);
	if (from_allocator)
		pd_of(pd)->parent.free(pd, pd_of(pd)->parent.pd_context, memory, kind);
	errno = saved;
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	VERB_AS("ibv_alloc_td", alloc_td, context, attr);
	FAIL_BY_RULE(context, ibv_alloc_td, NULL);
	if (adapter_require(PARENT_DOMAINS))
		return NULL;

	struct device *device = context_of(context)->device;
	struct verbs_td *td = attr->comp_mask ? refuse_null(EINVAL, "comp_mask has unknown bits")
					      : calloc(1, sizeof(*td));

	if (!td)
		return NULL;
	td->ibv.context = context;
	lock_take(&device->lock);
	if (object_add(context, &td->object, OBJECT_TD, &td->ibv)) {
		free(td);
		td = NULL;
	}
	lock_release(&device->lock);
	return td ? &td->ibv : NULL;
}

static int dealloc_td(struct ibv_td *td)
{
	VERB_AS("ibv_dealloc_td", dealloc_td, td);
	FAIL_BY_RULE(td->context, ibv_dealloc_td, errno);
	struct device *device = device_of(td);

	lock_take(&device->lock);

	int error = object_remove(td->context, &td_of(td)->object);

	if (!error && td_of(td)->lane_session)
		td_of(td)->lane_session->is_reserved = false;
	lock_release(&device->lock);
	if (!error)
		free_handle_memory(td, td_of(td));
	return error;
}

static struct xrc_domain *find_domain(struct device *device, const struct stat *file)
{
	list_for_each(struct xrc_domain, domain, &inventory_of(device)->xrc_domains, link)
		if (domain->has_file && domain->file.inode == file->st_ino &&
		    domain->file.file_system == file->st_dev)
			return domain;
	return NULL;
}

static struct xrc_domain *find_or_make_domain(struct device *device, const struct stat *file,
					      const struct ibv_xrcd_init_attr *attr)
{
	bool has_file = attr->fd != -1;
	struct xrc_domain *domain = has_file ? find_domain(device, file) : NULL;

	if (domain && attr->oflags & O_EXCL)
		return refuse_null(EEXIST, "the file has a domain, and oflags has O_EXCL");
	if (domain)
		return domain;
	if (!has_file && !(attr->oflags & O_CREAT))
		return refuse_null(ENOENT, "there is no file, and oflags lacks O_CREAT");
	domain = malloc(sizeof(*domain));
	if (!domain)
		return NULL;
	*domain = (struct xrc_domain){ .has_file = has_file };

	int error =
		has_file ? xrc_file_open(&domain->file, device, attr->fd, attr->oflags, file) : 0;

	if (error) {
		free(domain);
		errno = error;
		return NULL;
	}
	list_append(&inventory_of(device)->xrc_domains, &domain->link);
	return domain;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	VERB_AS("ibv_open_xrcd", open_xrcd, context, attr);
	FAIL_BY_RULE(context, ibv_open_xrcd, NULL);
	struct device *device = context_of(context)->device;
	struct stat file = { 0 };

	if (adapter_require(XRC))
		return NULL;
	if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
		return refuse_null(EINVAL, "comp_mask must have fd and oflags");
	if (attr->fd != -1 && fstat(attr->fd, &file))
		return refuse_null(EBADF, "fd is not open");

	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));

	if (!xrcd)
		return NULL;
	xrcd->ibv.context = context;
	lock_take(&device->lock);
	if (!object_add(context, &xrcd->object, OBJECT_XRCD, &xrcd->ibv)) {
		xrcd->domain = find_or_make_domain(device, &file, attr);
		if (xrcd->domain)
			xrcd->domain->handles++;
		else
			object_remove(context, &xrcd->object);
	}
	lock_release(&device->lock);
	if (xrcd->domain)
		return &xrcd->ibv;
	free(xrcd);
	return NULL;
}

static int close_xrcd(struct ibv_xrcd *ibv)
{
	VERB_AS("ibv_close_xrcd", close_xrcd, ibv);
	FAIL_BY_RULE(ibv->context, ibv_close_xrcd, errno);
	struct device *device = device_of(ibv);
	struct verbs_xrcd *xrcd = xrcd_of(ibv);

	lock_take(&device->lock);

	int error = object_remove(ibv->context, &xrcd->object);

	if (!error && !--xrcd->domain->handles) {
		if (xrcd->domain->has_file)
			xrc_file_close(&xrcd->domain->file);
		list_remove(&xrcd->domain->link);
		free(xrcd->domain);
	}
	lock_release(&device->lock);
	if (!error)
		free_handle_memory(ibv, xrcd);
	return error;
}

void domain_set_ops(struct verbs_context *verbs)
{
	verbs->alloc_parent_domain = alloc_parent_domain;
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->open_xrcd = open_xrcd;
	verbs->close_xrcd = close_xrcd;
}
